members:
  encoder:
    backbone: backbones/bert
    languages:
    - en
    - es
tasks:
  task1: {}
  task2: {}
holdout: 2
vote:
  method: majority
  calibrate: true
save_dtype: float16
max_length: 24
training:
  num_train_epochs: 6
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
