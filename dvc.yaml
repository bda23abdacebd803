# Each stage lists the files and the keys of params.yaml that decide its outputs.
stages:
  prepare:
    cmd: sh stages/run.sh prepare
    deps:
      - pet
      - stages
      - tasks/${task}.yaml
      - data/${task}
    params: [task, seed, split]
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
    params: [repetitions, ipet.generations, ipet.growth, ipet.start]
    outs:
      - outputs/schedule

  train:
    cmd: sh stages/run.sh train
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/labels.json
      - outputs/prepared/patterns.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/monitor.json
    params: [seed, model, max_length, precision, repetitions, train]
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
        - outputs/prepared/patterns.json
        - outputs/prepared/gold.json
        - outputs/prepared/pool.json
        - outputs/prepared/monitor.json
        - outputs/schedule/${key}.json
        - outputs/generations/${item}
      params:
        [seed, model, max_length, precision, repetitions, train,
         ipet.teacher_share, ipet.cap_quotas, merge]
      outs:
        - outputs/generations/${key}

  merge:
    cmd: sh stages/run.sh merge
    deps:
      - pet
      - stages
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/generations
    params: [merge]
    outs:
      - outputs/teacher.safetensors
      - outputs/pool_labels.csv

  distill:
    cmd: sh stages/run.sh distill
    deps:
      - pet
      - stages
      - requirements.txt
      - outputs/prepared/segments.json
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/teacher.safetensors
    params: [seed, model, max_length, precision, distill]
    outs:
      - outputs/classifier
      - outputs/student.json

  evaluate:
    cmd: sh stages/run.sh evaluate
    deps:
      - pet
      - stages
      - outputs/prepared/gold.json
      - outputs/prepared/pool.json
      - outputs/prepared/test.json
      - outputs/generations
      - outputs/teacher.safetensors
      - outputs/classifier
    params: [merge]
    metrics:
      - metrics.json:
          cache: false

  report:
    cmd: sh stages/run.sh report
    deps:
      - pet
      - stages
      - outputs/generations
      - outputs/classifier
      - outputs/student.json
      - metrics.json
    params:
      [task, seed, model, max_length, precision, repetitions, split, train, ipet, merge, distill]
    outs:
      - outputs/report.json
