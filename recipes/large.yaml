# For each language, the top layers of a large encoder and of a sentence encoder. Give it
# extra.translations, so that each of them learns from the other language's posts too.
members: # the cheapest first, because a vote for labels alone may never reach the last
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
  mpnet-en:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
    trained_layers: 4
    training: {learning_rate: 1.5e-4, per_device_train_batch_size: 32}
  mpnet-es:
    backbone: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
    languages: [es]
    trained_layers: 4
    training: {learning_rate: 1.5e-4, per_device_train_batch_size: 32}
  roberta:
    backbone: FacebookAI/roberta-large
    languages: [en]
    layers: 22
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-large
    languages: [es]
    layers: 22
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.1
vote:
  method: mean
trained_layers: 7
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 2
  learning_rate: 5.0e-5
  per_device_train_batch_size: 16
  weight_decay: 0.01
  metric_for_best_model: null
