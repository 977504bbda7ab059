backbones:
  en: backbones/bert
  es: backbones/bert
members:
  both:
    backbone: backbones/roberta
    languages:
    - en
    - es
    seeds:
    - 1
    - 2
  words:
    backbone: tf-idf
    languages:
    - es
tasks:
  task1: {}
  task2: {}
  finegrained:
    labels:
    - Pay gap
    - Threats
    - Mansplaining
    - Gaslighting
    hierarchy: null
    tune_thresholds: true
    gate: true
trained_layers: 1
holdout: common
vote:
  method: mean
  tune_thresholds: true
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
  metric_for_best_model: macro_f1
