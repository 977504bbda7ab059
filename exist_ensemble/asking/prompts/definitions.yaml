# What each label of EXIST means. Letter case does not matter, so all the editions share them.
task1:
  NO: &not-sexist The post is not sexist, and does not tell of sexism.
  YES: &sexist >-
    The post is sexist, tells of a sexist situation, or criticises sexist behaviour. Sexism is
    prejudice or discrimination against women for being women, whether open, subtle or a joke.
  non-sexist: *not-sexist
  sexist: *sexist
task2: &finer
  direct: The author means to be sexist, or encourages sexism.
  reported: The author tells of sexism that a woman has suffered.
  judgemental: The author describes sexist behaviour in order to condemn it.
  ideological-inequality: >-
    The post discredits feminism, denies that women are treated unequally, or casts men as the
    victims of gender oppression.
  stereotyping-dominance: >-
    The post says that women suit some roles or are unfit for others, or that men are superior.
  objectification: >-
    The post treats women as objects, or holds their bodies to standards of beauty.
  sexual-violence: The post makes or tells of sexual demands, harassment, assault or rape.
  misogyny-non-sexual-violence: The post shows hatred of women, or violence that is not sexual.
task3: *finer
