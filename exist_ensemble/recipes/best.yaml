# The most accurate ensemble that trains on two cores: six-class members on different backbones.
members:
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-base
    languages: [en, es]
    trained_layers: 6
    training: {learning_rate: 8.0e-5}
  minilm:
    backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    languages: [en, es]
    training: {learning_rate: 1.5e-4}
  roberta:
    backbone: FacebookAI/roberta-base
    languages: [en]
  mpnet:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
    seeds: [1, 2]
    trained_layers: 4
    training: {num_train_epochs: 2, learning_rate: 1.5e-4}
  xlm-roberta-es:
    backbone: FacebookAI/xlm-roberta-base
    languages: [es]
    seeds: [2]
    trained_layers: 10
    training: {learning_rate: 6.0e-5, per_device_train_batch_size: 24}
  mbert:
    backbone: google-bert/bert-base-multilingual-cased
    languages: [es]
    trained_layers: 6
    training: {learning_rate: 1.0e-4}
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
tasks:
  task1: {}
  task2: {}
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
  learning_rate: 7.0e-5
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
