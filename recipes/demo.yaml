# The paper's shape in minutes, on the bundled sample.
backbones:
  en: sentence-transformers/all-MiniLM-L6-v2
  es: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
tasks:
  task1:
    seeds: [1, 2, 3]
  task2:
    seeds: [1]
    training:
      num_train_epochs: 8
      per_device_train_batch_size: 8
trained_layers: 3
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 4
  learning_rate: 3.0e-4
  per_device_train_batch_size: 16
