edition: 2025
medium: videos
annotators: {gender: F}
members:
  frames: {backbone: embeddings, files: [data/frames.json], languages: [en, es]}
  probe: {backbone: backbones/bert, languages: [en, es], layers: 1, trained_layers: 0}
  top: {backbone: backbones/bert, languages: [en, es], trained_layers: 1}
tasks:
  task1: {}
  task2: {}
  task3: {}
soft_labels: true
holdout: common
refit: true
vote:
  method: mean
  tune_thresholds: true
  threshold_metric: macro_f1
max_length: 8
windows: 3
training:
  num_train_epochs: 8
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
