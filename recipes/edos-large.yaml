# The three levels of EDOS (Kirk et al., 2023), with a large encoder and a sentence encoder.
extends: edos
members:
  mpnet:
    trained_layers: 4
    training: {num_train_epochs: 2, learning_rate: 1.5e-4, per_device_train_batch_size: 32}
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
vote:
  method: weighted
  calibrate: true
  threshold_metric: macro_f1
trained_layers: 5
int8_frozen_layers: true
training:
  num_train_epochs: 1
  learning_rate: 8.0e-5
  per_device_train_batch_size: 16
