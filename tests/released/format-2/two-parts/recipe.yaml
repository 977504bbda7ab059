backbones:
  en: backbones/distilbert
  es: backbones/bert
tasks:
  task1: {}
  finegrained:
    labels:
    - Pay gap
    - Threats
    - Mansplaining
    - Gaslighting
    hierarchy: null
    tune_thresholds: true
    gate: true
    seeds:
    - 1
    - 2
trained_layers: 1
save_dtype: float16
normalisation:
  mention: '@'
  url: link
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
  metric_for_best_model: macro_f1
