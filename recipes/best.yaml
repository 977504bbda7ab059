# An accurate ensemble that trains within an hour on two cores, with members on different backbones.
members: # the cheapest first, because a vote for labels alone may never reach the last
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
  minilm:
    backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    languages: [en, es]
    training: {learning_rate: 1.5e-4}
  mpnet:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
    seeds: [1, 2]
    trained_layers: 4
    training: {num_train_epochs: 2, learning_rate: 1.5e-4}
  roberta:
    backbone: FacebookAI/roberta-base
    languages: [en]
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-base
    languages: [en, es]
    trained_layers: 6
    training: {learning_rate: 8.0e-5}
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.1
vote:
  method: mean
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
