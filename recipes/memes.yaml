# The three tasks on memes, from their words: TF-IDF and a frozen multilingual encoder.
edition: 2025
medium: memes
members:
  words: {backbone: tf-idf, languages: [en, es]}
  mpnet:
    backbone: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
    languages: [en, es]
    layers: 10
    trained_layers: 0
tasks:
  task1: {}
  task2: {}
  task3: {}
soft_labels: true
holdout: common
refit: true
vote:
  method: mean
  calibrate: true
  tune_thresholds: true
  threshold_metric: macro_f1
max_length: 128
windows: 8
save_dtype: float16
