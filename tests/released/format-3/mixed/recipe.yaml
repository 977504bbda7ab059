members:
  both:
    backbone: backbones/bert
    languages:
    - en
    - es
    seeds:
    - 1
    - 2
  binary:
    backbone: backbones/roberta
    languages: en
    tasks: task1
    trained_layers: null
    training:
      learning_rate: 0.005
  categories:
    backbone: backbones/mpnet
    languages: es
    tasks: task2
  words:
    backbone: tf-idf
    languages:
    - es
tasks:
  task1: {}
  task2: {}
trained_layers: 1
holdout: common
vote:
  method: weighted
  calibrate: true
  tune_thresholds: true
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
  metric_for_best_model: null
