# The three tweet tasks of 2023 to 2025, learned from the annotators' vote shares.
edition: 2025
members:
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
  minilm:
    backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    languages: [en, es]
    training: {learning_rate: 1.5e-4}
  mpnet:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
    trained_layers: 4
    training: {num_train_epochs: 2, learning_rate: 1.5e-4}
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-base
    languages: [en, es]
    trained_layers: 6
    training: {learning_rate: 8.0e-5}
tasks:
  task1: {}
  task2: {}
  task3: {}
soft_labels: true
holdout: common
validation_share: 0.1
vote:
  method: mean
  calibrate: true
  tune_thresholds: true
trained_layers: 8
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 3
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
