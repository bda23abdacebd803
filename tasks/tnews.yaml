# TNEWS headlines, from FewCLUE (Xu et al., 2021). docs/datasets.md says where to get the data.
data:
  labeled: data/tnews/train_0.jsonl
  unlabeled: data/tnews/unlabeled.jsonl
  test: data/tnews/test.jsonl
  derive:
    text: [text, sentence]
  label_names:
    {100: 故事, 101: 文化, 102: 娱乐, 103: 体育, 104: 财经, 106: 房产, 107: 汽车, 108: 教育,
     109: 科技, 110: 军事, 112: 旅游, 113: 国际, 114: 股票, 115: 农业, 116: 电竞}
# Every word has two characters, so one pass scores them all.
verbalizer:
  故事: [故事, 情感, 家庭]
  文化: [文化, 艺术, 历史]
  娱乐: [娱乐, 八卦, 明星]
  体育: [体育, 足球, 篮球]
  财经: [财经, 经济, 金融]
  房产: [房产, 地产, 楼市]
  教育: [教育, 高考]
  科技: [科技, 数码, 手机]
  军事: [军事, 国防]
  旅游: [旅游, 旅行]
  国际: [国际, 外交, 政治]
  股票: [股票, 股市]
  农业: [农业, 农村, 三农]
  电竞: [电竞, 游戏]
patterns:
  prefix: "下面是一则{mask}相关新闻标题：{text}"
  suffix: "{text}，以上是一则{mask}相关新闻标题"
  tag: "【{mask}】{text}"
  free:
    template: "{text}{sep}{mask}"
    decoding: free
    optional: true
    verbalizer: &names  # Each word adds tokens to every input, so these generate the names only.
      {故事: 故事, 文化: 文化, 娱乐: 娱乐, 体育: 体育, 财经: 财经, 房产: 房产, 教育: 教育,
       科技: 科技, 军事: 军事, 旅游: 旅游, 国际: 国际, 股票: 股票, 农业: 农业, 电竞: 电竞}
  constrained: {template: "{text}{sep}{mask}", decoding: constrained, optional: true, verbalizer: *names}
  joint: {template: "{text}{sep}{mask}", decoding: joint, optional: true, verbalizer: *names}
