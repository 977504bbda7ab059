# The cheapest point on the plot of accuracy against speed: the two TF-IDF members of `best`, alone.
members:
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.1
vote:
  method: mean
normalisation:
  merge_mentions: true
