# The three tweet tasks of 2023 to 2025, with sentence encoders and a large encoder's top layers.
edition: 2025
members:
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
  minilm:
    backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    languages: [en, es]
    trained_layers: 8
    training: {num_train_epochs: 3}
  mpnet-en:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
  mpnet:
    backbone: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
    languages: [en, es]
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-large
    languages: [en, es]
    layers: 19
    trained_layers: 5
    training: {learning_rate: 1.0e-4}
tasks:
  task1: {}
  task2: {}
  task3: {}
soft_labels: true
holdout: common
validation_share: 0.1
vote:
  method: weighted
  tune_thresholds: true # and no calibration, which would make the scores surer than the annotators
trained_layers: 4
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 2
  learning_rate: 1.5e-4
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
