members:
  both: {backbone: backbone, languages: [en, es], seeds: [1, 2]}
  binary:
    backbone: roberta
    languages: en
    tasks: task1
    trained_layers: null
    training: {learning_rate: 0.005}
  categories: {backbone: backbone, languages: es, tasks: task2}
tasks: {task1: {}, task2: {}}
trained_layers: 1
holdout: common
vote: {method: weighted, calibrate: true, tune_thresholds: true}
training:
  num_train_epochs: 5
  learning_rate: 0.01
  per_device_train_batch_size: 16
  metric_for_best_model: null
