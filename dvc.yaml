# Each stage lists the files and the keys of params.yaml that decide its outputs.
stages:
  prepare:
    cmd: sh stages/run.sh prepare
    deps:
      - pet
      - stages
      - tasks/${task}.yaml
      - data/${task}
    params: [task, seed, patterns, split]
    outs:
      - outputs/prepared

  # One file a generation, holding its size or null, so that adding a generation reruns no other.
  schedule:
    cmd: sh stages/run.sh schedule
    deps:
      - pet
      - stages
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
    params: [repetitions, embedding.model, ipet.generations, ipet.growth, ipet.start]
    outs:
      - outputs/schedule

  choose:
    cmd: sh stages/run.sh choose
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/labels.json
      - outputs/prepared/meanings.json
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
    params: [model, max_length, precision, patterns, embedding, choose, train.layers, train.decoding]
    outs:
      - outputs/patterns.json

  # This stage, tune, ensemble and the two baselines return at once when their setting is off.
  pretrain:
    cmd: sh stages/run.sh pretrain
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/patterns.json
      - outputs/prepared/segments.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
    params: [seed, model, max_length, precision, pretrain]
    outs:
      - outputs/pretrained

  tune:
    cmd: sh stages/run.sh tune
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/patterns.json
      - outputs/pretrained
    params: [seed, model, max_length, precision, train, merge.reduction]
    outs:
      - outputs/tuning

  train:
    cmd: sh stages/run.sh train
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/labels.json
      - outputs/prepared/meanings.json
      - outputs/prepared/segments.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
      - outputs/patterns.json
      - outputs/pretrained
      - outputs/tuning/alpha.json
    params: [seed, model, max_length, precision, repetitions, embedding, train]
    outs:
      - outputs/generations/0

  ipet:
    foreach: {1: 0, 2: 1, 3: 2, 4: 3, 5: 4}  # generation: the one that teaches it
    do:
      cmd: sh stages/run.sh ipet ${key}
      deps:
        - pet
        - stages
        - requirements.txt
        - outputs/prepared/labels.json
        - outputs/prepared/meanings.json
        - outputs/prepared/segments.json
        - outputs/prepared/schema.json
        - outputs/prepared/gold.json
        - outputs/prepared/pool.json
        - outputs/prepared/monitor.json
        - outputs/patterns.json
        - outputs/pretrained
        - outputs/tuning/alpha.json
        - outputs/schedule/${key}.json
        - outputs/generations/${item}
      params:
        [seed, model, max_length, precision, repetitions, embedding, train,
         ipet.teacher_share, ipet.selection, ipet.cap_quotas, merge.reduction, merge.debias, merge.scale]
      outs:
        - outputs/generations/${key}

  merge:
    cmd: sh stages/run.sh merge
    deps:
      - pet
      - stages
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/schema.json
      - outputs/prepared/columns.json
      - outputs/generations
    params: [merge, calibrate]
    outs:
      - outputs/teacher.safetensors
      # People type labels into this file. With these options, no DVC command replaces it.
      - outputs/pool_labels.csv: {cache: false, persist: true}

  ensemble:
    cmd: sh stages/run.sh ensemble
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/labels.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
      - outputs/patterns.json
      - outputs/pretrained
      - outputs/tuning/alpha.json
      - outputs/generations
    params:
      [seed, model, max_length, precision, calibrate, train, merge.reduction, merge.debias,
       merge.fallback, distill.model]
    outs:
      - outputs/ensemble

  distill:
    cmd: sh stages/run.sh distill
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/segments.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/schema.json
      - outputs/pretrained
      - outputs/teacher.safetensors
      - outputs/ensemble
    params: [seed, model, max_length, precision, calibrate, embedding.model, distill]
    outs:
      - outputs/classifier
      - outputs/student.json
      - outputs/students

  zero_shot:
    cmd: sh stages/run.sh zero-shot
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/patterns.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
      - outputs/prepared/schema.json
      - outputs/patterns.json
    params: [model, max_length, precision, train.layers, train.decoding, zero_shot]
    outs:
      - outputs/baselines/zero_shot

  supervised:
    cmd: sh stages/run.sh supervised
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/labels.json
      - outputs/prepared/segments.json
      - outputs/prepared/schema.json
      - outputs/prepared/gold.json
      - outputs/prepared/monitor.json
      - outputs/pretrained
    params: [seed, model, max_length, precision, supervised]
    outs:
      - outputs/baselines/supervised

  evaluate:
    cmd: sh stages/run.sh evaluate
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/test.json
      - outputs/prepared/labels.json
      - outputs/prepared/scoring.json
      - outputs/tuning/alpha.json
      - outputs/baselines
      - outputs/students
      - outputs/generations
      - outputs/teacher.safetensors
      - outputs/classifier
    params: [merge]
    outs:
      - outputs/answers.json
    metrics:
      - metrics.json:
          cache: false

  report:
    cmd: sh stages/run.sh report
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/sources.json
      - outputs/prepared/labels.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/answers.json
      - outputs/generations
      - outputs/classifier
      - outputs/student.json
      - outputs/students
      - outputs/pretrained
      - outputs/tuning
      - outputs/baselines/supervised
      - metrics.json
    params:
      [task, seed, model, max_length, precision, repetitions, patterns, calibrate, split, embedding,
       choose, pretrain, train, ipet, merge, distill, zero_shot, supervised]
    outs:
      - outputs/report.json
      - outputs/report.html
      - outputs/plots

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
