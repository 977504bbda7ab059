# The paper's shape on small encoders, for a laptop.
backbones:
  en: sentence-transformers/all-MiniLM-L12-v2
  es: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
tasks:
  task1:
    seeds: [1, 2, 3]
  task2:
    seeds: [1]
    training:
      num_train_epochs: 4
      learning_rate: 2.0e-4
      per_device_train_batch_size: 16
      metric_for_best_model: macro_f1
trained_layers: 6
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 3
  learning_rate: 1.5e-4
  per_device_train_batch_size: 32
  weight_decay: 0.01
