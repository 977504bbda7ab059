backbones:
  en: backbones/roberta
tasks:
  finegrained:
    labels:
    - Pay gap
    - Threats
    - Mansplaining
    - Gaslighting
    hierarchy: null
    tune_thresholds: true
    l_cor: true
    balance: 0.5
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
