# The encoders of `large` and three for tweets or Spanish, fine-tuned whole. It is unmeasured.
members:
  xlm-roberta:
    backbone: FacebookAI/xlm-roberta-large
    languages: [en, es]
  roberta:
    backbone: FacebookAI/roberta-large
    languages: [en]
  twitter-roberta:
    backbone: cardiffnlp/twitter-roberta-large-2022-154m
    languages: [en]
    normalisation: {url: http, merge_mentions: false} # as in its pretraining
  robertuito:
    backbone: pysentimiento/robertuito-base-uncased
    languages: [es]
    normalisation: # as in its pretraining
      {mention: "@usuario", url: url, merge_mentions: false, hashtag: hashtag, emoji_names: es}
    training: {learning_rate: 3.0e-5}
  beto:
    backbone: dccuchile/bert-base-spanish-wwm-cased
    languages: [es]
    training: {learning_rate: 3.0e-5}
  mpnet-en:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
    training: {learning_rate: 3.0e-5}
  mpnet-es:
    backbone: sentence-transformers/paraphrase-multilingual-mpnet-base-v2
    languages: [es]
    training: {learning_rate: 3.0e-5}
  words-en: {backbone: tf-idf, languages: [en]}
  words-es: {backbone: tf-idf, languages: [es]}
tasks:
  task1: {}
  task2: {}
holdout: 5
vote:
  method: weighted
  calibrate: true
  tune_thresholds: true
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 4
  learning_rate: 1.0e-5
  per_device_train_batch_size: 16
  per_device_eval_batch_size: 128
  weight_decay: 0.01
  metric_for_best_model: null
