members:
  words:
    backbone: tf-idf
    languages:
    - en
    - es
  encoder:
    backbone: backbones/bert
    languages:
    - en
    - es
edition: 2024
tasks:
  task1: {}
  task2: {}
  task3: {}
soft_labels: true
trained_layers: 2
holdout: common
vote:
  method: mean
  calibrate: true
  tune_thresholds: true
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
  metric_for_best_model: null
