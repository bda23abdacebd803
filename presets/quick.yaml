# The default: minutes on two cores. params.yaml explains each key.
model: FacebookAI/roberta-base
max_length: 128
precision: auto
repetitions: 1
split:
  unlabeled: 2000
  test: 1000
  monitor: 200
train:
  alpha: 0.99
  mlm_ratio: 0.0625
  layers: 2
  steps: 10
  epochs: 1
  batch_size: 16
  learning_rate: 1.0e-4
  warmup: 0.1
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: false
ipet:
  generations: 2
  growth: 5
  teacher_share: 0.25
  start: 100
  cap_quotas: true
merge:
  reduction: wmean
  debias: true
distill:
  model: auto
  temperature: 2.0
  gold: true
  layers: 6
  steps: 150
  epochs: 1
  batch_size: 16
  learning_rate: 1.0e-4
  warmup: 0.1
  weight_decay: 0.01
  max_grad_norm: 1.0
  dropout: false
