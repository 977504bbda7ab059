# Seven seeds of one backbone, and six other backbones. Small, so that all of it trains on two cores.
where:
  language: [en]
members:
  minilm:
    backbone: sentence-transformers/all-MiniLM-L12-v2
    languages: [en]
    seeds: [1, 2, 3, 4, 5, 6, 7]
  mpnet: {backbone: sentence-transformers/all-mpnet-base-v2, languages: [en]}
  roberta: {backbone: FacebookAI/roberta-base, languages: [en]}
  distilbert: {backbone: distilbert/distilbert-base-uncased, languages: [en]}
  minilm-6: {backbone: sentence-transformers/all-MiniLM-L6-v2, languages: [en]}
  multilingual-minilm:
    backbone: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
    languages: [en]
  e5-small: {backbone: intfloat/e5-small-v2, languages: [en]}
tasks:
  task1: {}
  task2: {}
holdout: common
validation_share: 0.25
vote:
  method: mean
trained_layers: 2
max_length: 128
save_dtype: float16
normalisation:
  merge_mentions: true
training:
  num_train_epochs: 2
  learning_rate: 3.0e-4
  weight_decay: 0.01
  metric_for_best_model: null
