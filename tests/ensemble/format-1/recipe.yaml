backbones:
  en: tiny
  es: tiny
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
  learning_rate: 0.01
  num_train_epochs: 5
  per_device_train_batch_size: 16
