# One small multilingual model, for `distil`, which gives it the teacher's tasks and languages.
members:
  student:
    backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    languages: [en, es]
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.05
vote:
  method: mean
trained_layers: 8
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 3
  learning_rate: 2.0e-4
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
