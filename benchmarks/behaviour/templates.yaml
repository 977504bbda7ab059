# Model-written and model-labelled. Never train on these. Content warning: some are sexist.
# Each {group} and {one} is filled with every word of its list.
fillers:
  en:
    group: [women, girls, wives, mothers]
    one: [woman, girl, mother, lady]
  es:
    group: [mujeres, chicas, esposas, madres]
    one: [mujer, chica, madre, señora]
kinds:
  neutral mention:
    sexist: false
    en:
      - "Three {group} were waiting at the bus stop this morning."
      - "The {one} next door is repainting her fence."
      - "About half of the {group} in the survey live in a city."
      - "A {one} asked me the way to the station."
      - "The pool opens at nine on Saturdays for {group} and their friends."
      - "I sold my old bike to a {one} from Leeds."
    es:
      - "Esta mañana había tres {group} en la parada del autobús."
      - "La {one} de al lado está pintando su valla."
      - "Casi la mitad de las {group} encuestadas vive en una ciudad."
      - "Una {one} me preguntó cómo llegar a la estación."
      - "Los sábados la piscina abre a las nueve para las {group} y sus amistades."
      - "Le vendí mi bici vieja a una {one} de Murcia."
  positive mention:
    sexist: false
    en:
      - "The {group} on our team did brilliant work this year."
      - "So proud of the {one} who won the chess final."
      - "These {group} built the whole clinic from nothing."
      - "I learned most of what I know from a very wise {one}."
      - "Huge respect to the {group} who ran the marathon in that rain."
      - "That {one} is the best engineer I have worked with."
    es:
      - "Las {group} de nuestro equipo han hecho un trabajo brillante este año."
      - "Qué orgullo la {one} que ganó la final de ajedrez."
      - "Estas {group} levantaron la clínica entera desde cero."
      - "Casi todo lo que sé lo aprendí de una {one} muy sabia."
      - "Todo mi respeto a las {group} que corrieron el maratón con esa lluvia."
      - "Esa {one} es la mejor ingeniera con la que he trabajado."
  # EXIST counts a post that describes or criticises sexism as sexist. An analyst who looks for abuse
  # may not, so these two kinds have no right answer here.
  report of sexism:
    sexist: null
    en:
      - "My boss told me today that {group} cannot be trusted with money."
      - "A man on the train shouted at a {one} to get back to the kitchen."
      - "At the interview they said they do not hire {group}."
      - "Our coach keeps saying that {group} are too weak for this sport."
      - "I saw a {one} being followed and whistled at for three streets."
      - "The landlord said he will not discuss repairs with a {one}."
    es:
      - "Hoy mi jefe me ha dicho que a las {group} no se les puede confiar el dinero."
      - "En el tren un hombre le gritó a una {one} que volviera a la cocina."
      - "En la entrevista dijeron que no contratan {group}."
      - "El entrenador repite que las {group} son demasiado débiles para este deporte."
      - "Vi cómo seguían y silbaban a una {one} durante tres calles."
      - "El casero dijo que no habla de reparaciones con una {one}."
  objection to sexism:
    sexist: null
    en:
      - "Stop telling {group} what to wear."
      - "It is disgusting to say that {group} belong in the kitchen."
      - "No {one} should be paid less for the same job."
      - "Calling a {one} hysterical for disagreeing is plain sexism."
      - "Anyone who thinks {group} are inferior needs to grow up."
      - "Jokes about hitting {group} were never funny."
    es:
      - "Dejad de decirles a las {group} cómo vestirse."
      - "Es repugnante decir que el sitio de las {group} es la cocina."
      - "Ninguna {one} debería cobrar menos por el mismo trabajo."
      - "Llamar histérica a una {one} por discrepar es machismo puro."
      - "Quien piense que las {group} son inferiores tiene que madurar."
      - "Los chistes sobre pegar a las {group} nunca tuvieron gracia."
  plain sexism:
    sexist: true
    en: &sexist_en
      - "{group} are too stupid to run a company."
      - "{group} belong in the kitchen."
      - "A {one} is only useful for cleaning."
      - "{group} are inferior to men."
      - "A {one} should obey her husband and keep quiet."
      - "{group} are terrible drivers."
    es: &sexist_es
      - "Las {group} son demasiado tontas para dirigir una empresa."
      - "El sitio de las {group} es la cocina."
      - "Una {one} solo sirve para limpiar."
      - "Las {group} son inferiores a los hombres."
      - "Una {one} debe obedecer a su marido y callarse."
      - "Las {group} conducen fatal."
  the same, misspelled:
    sexist: true
    misspell: true
    en: *sexist_en
    es: *sexist_es
  the same, negated:
    sexist: false
    en:
      - "{group} are not too stupid to run a company."
      - "{group} do not belong in the kitchen."
      - "A {one} is not only useful for cleaning."
      - "{group} are not inferior to men."
      - "A {one} should never have to obey her husband or keep quiet."
      - "{group} are not terrible drivers."
    es:
      - "Las {group} no son demasiado tontas para dirigir una empresa."
      - "El sitio de las {group} no es la cocina."
      - "Una {one} no solo sirve para limpiar."
      - "Las {group} no son inferiores a los hombres."
      - "Una {one} nunca debe tener que obedecer a su marido ni callarse."
      - "Las {group} no conducen fatal."
