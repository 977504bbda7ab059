# Large encoders with every layer trained, for a card of 16 GB or more. It is unmeasured.
members: # the cheapest first, because a vote for labels alone may never reach the last
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
  mpnet:
    backbone: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
    languages: [en, es]
    training: {learning_rate: 4.0e-5}
  roberta:
    backbone: FacebookAI/roberta-large
    languages: [en]
    seeds: [1, 2]
    training: {num_train_epochs: 4}
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-large
    languages: [en, es]
    seeds: [1, 2, 3]
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.05
vote:
  method: mean
trained_layers: 24 # all but the embeddings, whose training would take XLM-R 3 GB more
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 3
  learning_rate: 1.5e-5
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
