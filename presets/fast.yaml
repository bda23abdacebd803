# One small encoder and the common words teach each other, with no patterns and no baselines.
patterns: none
embedding:
  model: small
zero_shot:
  enabled: false
supervised:
  enabled: false
