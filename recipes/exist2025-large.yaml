# The three tweet tasks of 2023 to 2025, with the top layers of a large encoder.
edition: 2025
members:
  words: {backbone: tf-idf, languages: [en, es]}
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-large
    languages: [en, es]
tasks:
  task1: {}
  task2: {}
  task3: {}
soft_labels: true
holdout: common
validation_share: 0.1
vote:
  method: weighted
  tune_thresholds: true # and no calibration, which would make the scores surer than the annotators
trained_layers: 6
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 2
  learning_rate: 6.0e-5
  per_device_train_batch_size: 16
  weight_decay: 0.01
  metric_for_best_model: null
