backbones:
  en: backbones/bert
  es: backbones/roberta
tasks:
  task1:
    seeds:
    - 1
    - 2
    - 3
  task2:
    training:
      num_train_epochs: 10
trained_layers: 1
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
