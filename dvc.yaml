# Each stage lists the source files, the earlier outputs and the keys of params.yaml that it reads.
# The first two lines of `deps` are the same for all: they are the code that the stages share.
stages:
  prepare:
    cmd: sh stages/run.sh prepare
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/prepare.py,
       "tasks/${task}.yaml", "data/${task}"]
    params: [task, seed, patterns, split]
    outs:
      - outputs/prepared

  # This stage writes each generation's size, or null, and the revisions of each stage's models.
  # It always runs, because DVC cannot see whether a model's files have changed.
  schedule:
    cmd: sh stages/run.sh schedule
    always_changed: true
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/schedule.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/patterns.json, outputs/prepared/question.json]
    params:
      [model, precision, repetitions, patterns, embedding, instruction, choose.patterns,
       pretrain.enabled, ipet.generations, ipet.growth, ipet.start, ipet.teacher_share,
       distill.model, distill.size, distill.layers, distill.repetitions, zero_shot,
       supervised.enabled, supervised.layers]
    outs:
      - outputs/schedule

  choose:
    cmd: sh stages/run.sh choose
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/choose.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/descriptions.json, outputs/prepared/question.json,
       outputs/schedule/members.json, outputs/prepared/patterns.json]
    params:
      [seed, max_length, patterns, embedding.words, choose, pretrain, train,
       merge.reduction, merge.debias]
    outs:
      - outputs/choice
      - outputs/pretrained

  train:
    cmd: sh stages/run.sh train
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/train.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/descriptions.json, outputs/prepared/question.json,
       outputs/schedule/members.json, outputs/prepared/monitor.json,
       outputs/choice/patterns.json, outputs/choice/alpha.json, outputs/pretrained]
    params: [seed, max_length, repetitions, embedding.words, train]
    outs:
      - outputs/generations/0

  ipet:
    foreach: {1: 0, 2: 1, 3: 2, 4: 3, 5: 4}  # generation: the one that teaches it
    do:
      cmd: sh stages/run.sh ipet ${key}
      deps:
        [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
         pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
         pet/steps/workspace.py, pet/steps/train.py,
         outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
         outputs/prepared/descriptions.json, outputs/prepared/question.json,
         outputs/schedule/members.json, outputs/prepared/monitor.json,
         outputs/choice/patterns.json, outputs/choice/alpha.json, outputs/pretrained,
         "outputs/schedule/${key}.json", "outputs/generations/${item}"]
      params:
        [seed, max_length, repetitions, embedding.words, train, ipet.teacher_share,
         ipet.selection, ipet.cap_quotas, merge]
      outs:
        - outputs/generations/${key}

  merge:
    cmd: sh stages/run.sh merge
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/merge.py, pet/classifier.py, pet/inference,
       pet/reporting/card.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/descriptions.json, outputs/prepared/question.json,
       outputs/schedule/members.json, outputs/choice/patterns.json, outputs/choice/alpha.json,
       outputs/pretrained, outputs/schedule/ensemble.json, outputs/generations]
    params:
      [seed, max_length, repetitions, embedding.words, train, calibrate, merge.reduction,
       merge.debias]
    outs:
      - outputs/teacher.safetensors
      - outputs/combiners.json
      - outputs/ensemble

  distill:
    cmd: sh stages/run.sh distill
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/distill.py, pet/classifier.py, pet/inference,
       pet/reporting/card.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/schedule/distill.json, outputs/pretrained, outputs/teacher.safetensors,
       outputs/ensemble]
    params: [seed, max_length, precision, calibrate, distill]
    outs:
      - outputs/classifier
      - outputs/students

  zero_shot:
    cmd: sh stages/run.sh zero-shot
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/baselines.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/monitor.json, outputs/prepared/patterns.json,
       outputs/schedule/zero_shot.json, outputs/choice/patterns.json]
    params: [max_length, precision, train.layers, train.decoding]
    outs:
      - outputs/baselines/zero_shot

  supervised:
    cmd: sh stages/run.sh supervised
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/baselines.py,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/monitor.json,
       outputs/schedule/supervised.json, outputs/pretrained]
    params: [seed, max_length, precision, supervised]
    outs:
      - outputs/baselines/supervised

  evaluate:
    cmd: sh stages/run.sh evaluate
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/evaluate.py, pet/steps/estimate.py, pet/classifier.py,
       pet/inference, pet/estimation, pet/reporting,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/monitor.json, outputs/prepared/test.json, outputs/prepared/scoring.json,
       outputs/choice/alpha.json, outputs/generations, outputs/combiners.json,
       outputs/baselines, outputs/classifier, outputs/students]
    params: [seed, ipet.teacher_share, ipet.selection, ipet.cap_quotas, merge]
    outs:
      - outputs/answers.json
    metrics:
      - metrics.json:
          cache: false

  report:
    cmd: sh stages/run.sh report
    deps:
      [stages/pipeline.py, pet/arrays.py, pet/errors.py, pet/example.py, pet/config, pet/data,
       pet/runtime, pet/text, pet/models, pet/training, pet/ensemble, pet/members, requirements.txt,
       pet/steps/workspace.py, pet/steps/report.py, pet/estimation, pet/reporting,
       outputs/prepared/layout.json, outputs/prepared/labeled.json, outputs/prepared/pool.json,
       outputs/prepared/sources.json, outputs/prepared/columns.json, outputs/pretrained,
       outputs/choice, outputs/generations, outputs/teacher.safetensors,
       outputs/baselines/supervised, outputs/classifier, outputs/students, outputs/answers.json,
       metrics.json]
    params:
      [task, seed, model, max_length, precision, repetitions, patterns, calibrate, split,
       embedding, instruction, choose, pretrain, train, ipet, merge, distill, zero_shot, supervised]
    outs:
      - outputs/report.json
      - outputs/report.html
      - outputs/plots
      # People correct labels in this file, so DVC must never delete it or restore it from its cache.
      - outputs/pool_labels.csv: {cache: false, persist: true}

plots:
  - outputs/plots/generations.json:
      {title: Accuracy by generation, x: generation, y: accuracy}
  - outputs/plots/members.json:
      {title: Each member's accuracy, template: bar_horizontal, x: accuracy, y: member}
  - outputs/plots/losses:
      {x: step, y: loss}
  - outputs/plots/confusion.json:
      {title: Confusion matrix, template: confusion, x: predicted, y: actual}
  - outputs/plots/reliability.json:
      {title: Reliability, x: confidence, y: accuracy}
