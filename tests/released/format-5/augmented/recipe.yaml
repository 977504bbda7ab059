members:
  both:
    backbone: backbones/roberta
    languages: [en, es]
    normalisation: {hashtag: hashtag, emoji_names: es}
  words:
    backbone: tf-idf
    languages: [es]
tasks:
  task1: {}
  task2: {}
trained_layers: 1
holdout: common
augmentation:
  copies: 0.3
vote:
  method: weighted
  calibrate: true
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
