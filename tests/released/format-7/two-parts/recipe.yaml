backbones: {en: backbones/bert, es: backbones/bert}
members:
  probe: {backbone: backbones/bert, languages: [en, es], layers: 1, trained_layers: 0}
tasks:
  task1: {}
  finegrained:
    labels: [Pay gap, Threats, Mansplaining, Gaslighting]
    hierarchy: null
    tune_thresholds: true
trained_layers: 1
holdout: common
vote: {method: weighted, calibrate: true}
save_dtype: float16
training:
  num_train_epochs: 12
  learning_rate: 0.01
  per_device_train_batch_size: 16
  bf16: false
