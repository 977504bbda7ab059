# The ready model's teacher: an English encoder with four times the student's weights, on EDOS.
tasks:
  sexist:
    labels: ["no", "yes"]
  category:
    under: {task: sexist, label: "yes", otherwise: none}
    labels: [threats, derogation, animosity, prejudiced discussion]
members:
  mpnet:
    backbone: sentence-transformers/all-mpnet-base-v2
    languages: [en]
  roberta:
    backbone: FacebookAI/roberta-base
    languages: [en]
    training: {learning_rate: 8.0e-5}
holdout: common
validation_share: 0.03
vote:
  method: mean
trained_layers: 6
max_length: 96
save_dtype: float16
training:
  num_train_epochs: 2
  learning_rate: 1.2e-4
  per_device_train_batch_size: 32
  weight_decay: 0.01
  metric_for_best_model: null
