"""Makes up a name for a run that has none, in the form of MLflow's: an adjective, a noun and a number."""

import random

ADJECTIVES = """
amber bold brave bright brisk calm clever cosy crisp daring eager early fair fleet fond gentle glad golden grand hardy
honest jolly keen kind lively loyal lucky mellow merry mild nimble noble patient plucky proud quick quiet rapid ready
silver sleek smart snug steady sunny swift tidy vivid warm wise
""".split()  # noqa: SIM905
NOUNS = """
alder aspen badger beaver birch bison brook cedar comet coral crane delta dune eagle elm falcon fern finch fjord fox
glade harbor hazel heron ibis island lark lynx maple meadow moth oak otter owl pebble pine plover raven reef ridge river
robin seal spruce stork swan tern tiger willow wren
""".split()  # noqa: SIM905


def made_up() -> str:
    return f"{random.choice(ADJECTIVES)}-{random.choice(NOUNS)}-{random.randrange(1000)}"
