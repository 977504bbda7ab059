# For two cores with bf16: the top layers of two large encoders.
members: # the cheapest first, because a vote for labels alone may never reach the last
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
  roberta:
    backbone: FacebookAI/roberta-large
    languages: [en]
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-large
    languages: [en, es]
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.1
vote:
  method: mean
trained_layers: 8
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 2
  learning_rate: 5.0e-5
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
