# A short second stage, which goes on from the first one's encoder. The first takes nearly any
# negation for a sign that a post is harmless, and flags feminists' claims about women.
extends: student.yaml
members:
  minilm:
    backbone: student/sexist+category/minilm/seed-1
training:
  learning_rate: 6.0e-5
