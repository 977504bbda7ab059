# The three levels of EDOS (Kirk et al., 2023), with a large encoder and a sentence encoder.
where:
  split: [train, dev]
tasks:
  label_sexist:
    labels: [not sexist, sexist]
  label_category:
    under: {task: label_sexist, label: sexist, otherwise: none}
    labels:
      - 1. threats, plans to harm and incitement
      - 2. derogation
      - 3. animosity
      - 4. prejudiced discussions
  label_vector:
    refines: label_category
    labels:
      1. threats, plans to harm and incitement:
        - 1.1 threats of harm
        - 1.2 incitement and encouragement of harm
      2. derogation:
        - 2.1 descriptive attacks
        - 2.2 aggressive and emotive attacks
        - 2.3 dehumanising attacks & overt sexual objectification
      3. animosity:
        - 3.1 casual use of gendered slurs, profanities, and insults
        - 3.2 immutable gender differences and gender stereotypes
        - 3.3 backhanded gendered compliments
        - 3.4 condescending explanations or unwelcome advice
      4. prejudiced discussions:
        - 4.1 supporting mistreatment of individual women
        - 4.2 supporting systemic discrimination against women as a group
members:
  words: {backbone: tf-idf, languages: [en]}
  roberta:
    backbone: FacebookAI/roberta-large
    languages: [en]
    layers: 20
  sexist-only: # the rare classes need more epochs, which are cheap on a quarter of the posts
    backbone: FacebookAI/roberta-large
    languages: [en]
    layers: 20
    tasks: [label_category, label_vector]
    training: {num_train_epochs: 3}
  mpnet:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
    trained_layers: 4
    training: {num_train_epochs: 2, learning_rate: 1.5e-4, per_device_train_batch_size: 32}
holdout: common
validation_share: 0.1
vote:
  method: weighted
  calibrate: true
  tune_thresholds: true
  threshold_metric: macro_f1
trained_layers: 5
int8_frozen_layers: true
max_length: 128
save_dtype: float16
training:
  num_train_epochs: 1
  learning_rate: 8.0e-5
  per_device_train_batch_size: 16
  weight_decay: 0.01
  metric_for_best_model: null
