"""The words that give away the parts of an address. Each list has its commonest words first, parted by spaces."""

from pprl.records.splitting.lexicon import Lexicon

STREET_TYPES = """st street ave avenue rd road dr drive blvd ln lane boulevard way ct court pl place pkwy parkway hwy
highway cir circle ter terrace trl trail close crescent av pike tpke turnpike sq square plaza plz loop expy expressway
fwy freeway aly alley cres cl tce terr wy pky pkway crt str bypass byp ext extension cswy causeway mews parade pde
circuit cct gdns xing skyway tollway concourse esplanade broadway rdg cv bnd trce expwy blv boul circ blf brg brk cmn
cor cors crk cyn gln grn grv gtwy hbr hls holw jct knl lndg mdw mdws mnr sta vlg vly oval spur"""
LANDSCAPE = """park hill lake creek ridge grove valley point view heights gardens green center centre cove run walk row
path pass crossing bend trace glen landing mall commons meadow meadows woods estates village manor harbor rise vale
bridge mill oaks hollow station square gate wharf quay chase ctr hts canyon corner crest knoll pointe gateway"""
"""Words that end the name of a street in place of a type, stand inside it, or end the name of a town."""
DIRECTIONS = "n w s e no so"
DIRECTION_WORDS = "west north east south"
QUADRANTS = "nw ne sw se northwest northeast southwest southeast"
ROUTES = "highway hwy route rt rte road rd us interstate sr cr fm ih hiway"
ROUTE_OWNERS = "us state county old united states farm ranch co township"
UNITS = """apt suite ste unit flat floor fl room rm apartment bldg building lot space spc trlr dept flr level number no
office hangar slip pmb stop mile"""
LONE_UNITS = "rear basement bsmt upper lower front penthouse ph upstairs downstairs lobby ground first second third top"
BOXES = "box po pob pobox drawer post postfach postbus bp apartado lockbox"
RURAL_ROUTES = "rr hc rural rfd hcr star psc"
BUILDINGS = """house building center tower hall cottage farm lodge hospital plaza centre court airport campus terminal
inc llc company ltd university school apartments mall barn"""
CARE_OF = "c/o attn attention"

TOWN_STARTS = """new san fort saint los lake las port santa mount el ft mt grand la palm long little salt white red rock
oak cedar big green great old glen bay coral colorado kansas oklahoma sioux baton corpus ann des boca palo rancho
sun eagle pine elk cape crystal silver round high bowling spring college union pleasant highland fall broken winter
chapel overland daytona myrtle newport beverly thousand costa chula del mc upper lower royal milton kings bad den le"""
TOWN_ENDS = """city beach springs falls hills rapids island bay rock town township twp junction haven forest shores
harbour lakes ferry bluff bluffs plains prairie river mills port grande vista angeles francisco diego antonio jose vegas
louis paul worth orleans rouge christi arbor moines raton alto lauderdale wayne collins myers paso cruz monica barbara
clara fe rosa ana petersburg charles cloud pines gables afb borough spa keynes wells regis haag"""
TOWN_LINKS = "upon on de of the la du am an der im sur en le les del aan den under in"
TOWNS = """chicago houston philadelphia phoenix dallas austin jacksonville columbus charlotte indianapolis seattle
denver boston nashville detroit portland memphis louisville baltimore milwaukee albuquerque tucson fresno sacramento
mesa atlanta omaha raleigh miami oakland minneapolis tulsa tampa arlington wichita cleveland bakersfield aurora anaheim
honolulu riverside lexington stockton henderson cincinnati pittsburgh greensboro anchorage plano lincoln orlando irvine
newark toledo durham laredo buffalo madison lubbock chandler scottsdale reno glendale norfolk chesapeake irving boise
richmond spokane tacoma birmingham rochester modesto fayetteville montgomery akron huntsville augusta amarillo mobile
tallahassee knoxville worcester providence chattanooga jackson springfield salem eugene pasadena syracuse dayton
savannah alexandria hartford bridgeport columbia charleston lafayette manchester brooklyn bronx albany fargo billings
cheyenne wilmington burlington concord juneau fairbanks topeka lansing trenton evanston naperville peoria rockford
cambridge berkeley boulder greenville franklin clinton auburn dover london leeds glasgow sheffield bradford liverpool
edinburgh bristol cardiff leicester coventry nottingham newcastle belfast brighton hull plymouth stoke derby swansea
southampton aberdeen portsmouth oxford reading luton norwich bolton exeter bath ipswich dundee preston sunderland
toronto montreal vancouver calgary ottawa edmonton winnipeg sydney melbourne brisbane perth adelaide canberra berlin
hamburg munchen koln frankfurt stuttgart dusseldorf leipzig dortmund essen bremen dresden hannover nurnberg wien zurich
paris marseille lyon toulouse nice nantes strasbourg bordeaux lille rennes bruxelles madrid barcelona valencia sevilla
zaragoza malaga murcia bilbao amsterdam rotterdam utrecht eindhoven groningen tilburg breda nijmegen haarlem leiden"""

STATE_CODES = """ca tx fl ny il pa oh ga nc mi nj va wa az ma tn in mo md wi co mn sc al la ky or ok ct ut ia nv ar ms
ks nm ne id wv hi nh me mt ri de sd nd ak dc vt wy pr gu vi ae ap on bc qc ab mb sk ns nb nl pe nsw vic qld sa tas act
nt calif fla ill mass mich penn tex wash conn minn wis tenn colo ariz okla ala ark ind kan kans miss mont neb nebr nev
ore oreg wyo wisc wva cal penna"""
STATES = """california texas florida illinois pennsylvania ohio georgia michigan virginia washington arizona
massachusetts tennessee indiana missouri maryland wisconsin colorado minnesota alabama louisiana kentucky oregon
oklahoma connecticut utah iowa nevada arkansas mississippi kansas nebraska idaho hawaii maine montana delaware alaska
vermont wyoming ontario quebec alberta manitoba saskatchewan victoria queensland tasmania"""
STATES_OF_SEVERAL_WORDS = """new_york new_jersey north_carolina south_carolina new_mexico west_virginia new_hampshire
north_dakota south_dakota rhode_island puerto_rico district_of_columbia british_columbia nova_scotia new_south_wales"""
COUNTIES = """kent essex surrey yorkshire devon cornwall norfolk suffolk dorset somerset cumbria middlesex merseyside
sussex midlands northumberland fife powys gwent gwynedd glamorgan antrim herts hants bucks berks lancs notts yorks
staffs"""
COUNTIES_OF_SEVERAL_WORDS = """west_yorkshire west_midlands greater_manchester south_yorkshire north_yorkshire
east_sussex west_sussex greater_london tyne_and_wear county_durham co_antrim isle_of_wight south_glamorgan"""
COUNTRIES = """usa us uk england canada australia scotland wales germany deutschland france spain espana netherlands
nederland holland belgium osterreich schweiz"""
COUNTRIES_OF_SEVERAL_WORDS = "united_states united_kingdom united_states_of_america the_netherlands northern_ireland"

LEADING_TYPES = """rue calle avenue avenida boulevard c/ avda av bd place plaza chemin paseo allee impasse route camino
via carrer carretera quai cours ronda travesia rua ctra pza passage residence lieu-dit urbanizacion viale piazza"""
"""Words that come before the name of a French, Spanish or Italian street."""
TRAILING_TYPES = "strasse str weg platz allee ring damm gasse ufer chaussee straat laan plein markt gracht kade singel"
STREET_LINKS = "de la du des del los las le les am an der den im auf zum zur in van het"
FLOORS = """bis ter piso izq izda dcha bajo puerta pta esc planta atico s/n no num etage appt bat batiment og eg links
rechts whg hs bg bus ii iii"""

_LISTS = {
    "street type": STREET_TYPES,
    "landscape": LANDSCAPE,
    "direction": DIRECTIONS,
    "direction word": DIRECTION_WORDS,
    "quadrant": QUADRANTS,
    "route": ROUTES,
    "route owner": ROUTE_OWNERS,
    "unit": UNITS,
    "lone unit": LONE_UNITS,
    "box": BOXES,
    "rural route": RURAL_ROUTES,
    "building": BUILDINGS,
    "care of": CARE_OF,
    "town start": TOWN_STARTS,
    "town end": TOWN_ENDS,
    "link": f"{TOWN_LINKS} {STREET_LINKS}",
    "town": TOWNS,
    "state code": STATE_CODES,
    "state": STATES,
    "end of a state": "york jersey carolina mexico hampshire dakota rico scotia",
    "county": COUNTIES,
    "country": COUNTRIES,
    "leading type": LEADING_TYPES,
    "trailing type": TRAILING_TYPES,
    "floor": FLOORS,
    "and": "and & at",
}
# These words say so much that each is its own symbol.
_SINGULAR = "st new # cedex rhode puerto district british nova greater tyne wear isle united kingdom america ireland"
_SHAPES = {
    "short number": r"^\d{1,3}$",
    "four digits": r"^\d{4}$",
    "five digits": r"^\d{5}$",
    "whole postcode": r"^(?:\d{5}-\d{1,4}|\d{9}|[a-z]{1,2}-?\d{5}|[a-z]{1,2}-\d{4}"
    r"|[a-z]{1,2}\d[a-z\d]?\d[a-z]{2}|(?:[a-z]\d){3})$",
    "long number": r"^\d+$",
    "short ordinal": r"^\d(?:st|nd|rd|th)$",
    "ordinal": r"^\d+(?:st|nd|rd|th)$",
    "dutch postcode": r"^\d{4}[a-z]{2}$",
    "outward code": r"^[a-z]{1,2}\d[a-z\d]?$",
    "inward code": r"^\d[a-z][a-z\d]$",
    "number and letter": r"^\d+[.-]?[a-z]$",
    "numbered": r"^#",
    "two numbers": r"^\d+[a-z]?[/-]\d+[a-z]?$",
    "code": r"\d",
    "letter": r"^[a-z]$",
    "two letters": r"^[a-z]\.?[a-z]$",
    "street in one word": r"^c/.|..(?:strasse|str|weg|platz|allee|gasse|damm"
    r"|straat|laan|plein|gracht|kade|singel|dijk)$",
    "shire": r"..shire$",
    "town ending": r"..(?:ville|burgh?|boro|borough|town|port|polis|bury|chester|mouth"
    r"|ton|field|ford|dale|ham|heim|dorf)$",
}

ADDRESS_LEXICON = Lexicon(
    {name: words.split() for name, words in _LISTS.items()} | {word: [word] for word in _SINGULAR.split()}, _SHAPES
)
