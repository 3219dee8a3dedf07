"""The words of derived aliases, and the name by which a person knows a session."""

import re

LONGEST_NAME = 48

# Aliases are made of these words. Any change to the lists would rename every session.
_ADJECTIVES = """
able agile airy alert amber ample apt arctic ashen astute autumn avid azure balmy blithe blond
blue bold bonny brainy brassy brave breezy brief bright brisk broad bronze brown bubbly burly busy
calm candid canny careful casual cheery chief chilly civic civil classy clean clear clever cloudy
coastal cobalt comfy cool copper coral cosmic cozy crafty creamy crimson crisp curious curly
dainty dapper daring dashing deep deft dewy direct downy dreamy dry dusky dusty eager early
earnest earthy easy elder epic equal even exact extra fabled fair famous fancy fast fearless
festive fiery fine firm fleet floral fluent fluffy flying foggy fond frank free fresh frosty
frugal funny fuzzy gallant gentle giant gifted glad glassy glossy golden good grand grassy great
green grey groovy handy happy hardy hazy hearty heroic hidden hilly honest hopeful humble icy
ideal indigo inner iron ivory jade jaunty jazzy jolly jovial joyful keen kind large lavish leafy
lean level light lilac limber lithe lively lofty loyal lucid lucky lunar lush magic major marble
mellow merry mighty mild minty misty modern modest mossy native neat nifty nimble noble northern
novel oaken olive open orange patient peppy perky placid plain plucky plush polar polite prime
prompt proud pure purple quaint quick quiet rainy rapid rare ready regal robust rocky rosy round
royal ruby rugged rustic sandy savvy scarlet serene sharp shiny silent silky silver simple sleek
smart smooth snappy snowy snug soft solar solid sonic spry stable starry steady stoic stormy
sturdy subtle sunny sweet swift tall tawny teal tender tidal tidy tiny true trusty upbeat urban
valiant vast velvet violet vivid warm wavy wild windy wise witty woolly young zesty zippy
"""

_NOUNS = """
acorn alder alpaca anchor antler apple arrow aspen badger bamboo banjo barley basil bay beacon
beagle bear beaver bee beech beetle bell berry birch bison bloom bluff boat bobcat boulder breeze
brook buffalo cabin cactus camel candle canoe canyon caribou castle cedar cello cheetah cherry
cliff clover cobra comet compass condor cougar cove coyote crab crane creek cricket crow cypress
dahlia daisy deer delta dingo dolphin dove dragon drum duck dune eagle egret elk elm ember emu
falcon fennel fern ferret fiddle field fig finch fir fjord flame flute forest fox frog gannet
garden gazelle gecko geyser gibbon ginger glacier glade glen goat gopher grape grouse grove gull
hamster harbor hare harp hawk hazel heath heron hill hippo holly horse husky ibex ibis iguana
impala inlet iris island ivy jackal jaguar jasmine jay juniper kayak kelp kestrel kettle kite kiwi
koala lagoon lake lantern larch lark laurel lemon lemur leopard lily lime lion lizard llama
lobster lotus lynx macaw magpie mango manta maple marlin marmot marsh marten meadow melon mesa
meteor mink minnow mole moon moose moth mouse myrtle nebula newt oak oasis ocean ocelot opal orbit
orca orchid oriole osprey otter owl oyster palm panda panther parrot peach pear pebble pecan
pelican penguin pepper petrel piano pigeon pike pine planet plover plum pond pony poplar poppy
prairie puffin puma quail quartz quince rabbit radish raven reed reef rhino ridge river robin
rocket rook rowan sable saffron sage salmon seal shrew sloth snail sparrow spruce squid star stoat
stork summit swan tapir tern thistle thrush tiger toad topaz toucan trout tulip tundra turtle
valley viola vole walnut walrus weasel whale willow wolf wombat wren yak yew zebra
"""

ADJECTIVES = _ADJECTIVES.split()
NOUNS = _NOUNS.split()


def is_plain(name: str) -> bool:
    return bool(re.fullmatch(rf"[A-Za-z0-9_][A-Za-z0-9_-]{{0,{LONGEST_NAME - 1}}}", name))


def title(alias: str, name: str) -> str:
    """What a person knows a session by: an alias that was chosen, else a name that tells more."""
    adjective, noun, *_ = [*re.split("[-+@]", alias), ""]
    is_derived, (own, _, machine) = adjective in ADJECTIVES and noun in NOUNS, name.partition("@")
    tells_more = is_plain(own) and not own.isdecimal() and machine == alias.partition("@")[2]
    return name if is_derived and tells_more else alias


def both(alias: str, name: str) -> str:
    """The title and the alias, for a notice. Both are plain, so neither can hold markup."""
    return alias if (known := title(alias, name)) == alias else f"{known} ({alias})"
