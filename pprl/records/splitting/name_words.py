"""The words that give away the parts of a name. Each list has its commonest words first, parted by spaces."""

from functools import cache

from pprl.records.cleaning.lookups import given_names
from pprl.records.splitting.lexicon import Lexicon

GIVEN = """john mary robert michael william david ann elizabeth maria richard joseph marie charles jennifer patricia
linda barbara susan margaret sarah anne christopher daniel paul mark donald edward steven kenneth brian anthony kevin
matthew jason gary timothy jose larry jeffrey eric stephen andrew raymond gregory joshua jerry dennis walter patrick
peter harold carl arthur roger joe juan jack albert jonathan justin gerald keith samuel willie ralph nicholas roy
benjamin bruce brandon adam harry fred wayne billy steve louis jeremy aaron randy eugene carlos bobby victor ernest
phillip philip todd jesse craig alan shawn clarence sean chris johnny earl jimmy antonio danny bryan tony luis mike
leonard nathan dale manuel rodney marvin vincent glenn jeff travis chad jacob melvin alfred kyle jesus herbert
frederick edwin don eddie ricky troy randall bernard mario leroy francisco marcus theodore clifford miguel oscar jay
jim tom calvin alex jon ronnie ronald bill tommy leon derek darrell jerome leo alvin tim greg jorge dustin pedro
derrick dan zachary corey maurice vernon roberto clyde glen hector shane ricardo sam rick lester brent ramon charlie
gene marc reginald ruben brett angel nathaniel rafael edgar raul ben chester cecil duane andre elmer brad gabriel ron
adrian karl cory claude erik darryl neil javier fernando ted mathew tyrone darren lonnie lance cody julio kurt allan
hugh max dwight armando felix ian ken bob dave doug ivan sergio andy eduardo alberto alejandro enrique pablo diego
andres liam noah ethan lucas oliver luke caleb isaac evan colin nigel trevor simon lisa nancy karen betty helen sandra
donna carol ruth sharon michelle laura kimberly deborah jessica shirley cynthia angela melissa brenda amy anna rebecca
virginia kathleen pamela martha debra amanda stephanie carolyn christine janet catherine frances joyce diane alice
julie heather teresa doris gloria evelyn jean cheryl mildred katherine joan judith janice nicole judy christina kathy
theresa beverly denise tammy irene jane lori rachel marilyn andrea kathryn louise sara jacqueline wanda bonnie julia
ruby lois tina phyllis norma paula diana annie lillian emily robin peggy crystal gladys rita dawn connie florence
tracy edna tiffany carmen rosa cindy grace wendy victoria edith sherry sylvia josephine thelma shannon sheila ethel
ellen elaine marjorie carrie charlotte monica esther pauline emma juanita anita rhonda hazel amber eva debbie april
clara lucille jamie joanne eleanor valerie danielle megan alicia suzanne michele gail bertha darlene veronica jill erin
geraldine lauren cathy joann lorraine sally regina erica beatrice dolores bernice audrey yvonne annette june samantha
marion dana stacy ana renee ida vivian roberta holly brittany melanie loretta yolanda jeanette laurie katie kristen
vanessa alma sue elsie beth jeanne vicki carla tara rosemary eileen terri gertrude lucy tonya ella stacey wilma gina
kristin jessie natalie agnes vera charlene melinda maureen colleen allison tamara joy georgia constance claudia
jackie marcia tanya heidi lydia dorothy olivia sophia sophie isabella isabel chloe hannah abigail mia zoe madison alison
caroline claire fiona gillian jo mae kay faye lucia elena pilar guadalupe cristina marta sofia gabriela adriana hans
klaus jurgen wolfgang dieter uwe gunter horst helmut manfred stefan andreas matthias markus florian tobias lukas heinz
gerhard friedrich wilhelm johann ursula monika petra sabine renate helga karin brigitte ingrid erika gisela birgit
katrin anja pierre jacques michel philippe alain francois nicolas christophe frederic stephane olivier sebastien julien
thierry henri yves guillaume antoine nathalie isabelle sylvie francoise monique sandrine celine veronique camille
jan pieter piet hendrik willem cornelis gerrit dirk johannes klaas kees henk jeroen bram daan sander joost maarten
johanna elisabeth catharina cornelia wilhelmina hendrika anneke marieke sanne femke giuseppe giovanni francesco luigi
marco paolo giulia francesca joao lars sven anders nils piotr krzysztof andrzej tomasz katarzyna agnieszka laszlo istvan
jozsef janos zoltan sandor gabor ferenc attila tamas erzsebet katalin ilona zsuzsanna aleksandr sergey sergei vladimir
dmitriy dmitry andrey aleksey nikolay mikhail yuriy igor oleg pavel olga tatyana natalya irina svetlana ekaterina mariya
mohammed muhammad mohamed mohammad ahmed ahmad abdul omar mustafa mehmet fatima aisha priya raj amit rahul sanjay anil
sunil vijay ravi hiroshi takashi kenji taro ichiro akira satoshi haruto yuki yoko keiko hanako sakura naomi yumi"""

GIVEN_OR_SURNAME = """james thomas lee george lynn martin scott allen henry frank ray lewis douglas ryan kelly rose
howard russell lawrence terry stanley curtis norman francis dean gordon warren barry alexander lloyd tyler gilbert
mitchell arnold harvey neal grant wallace ross wade stuart stewart austin jordan taylor morgan cameron logan dylan mason
hunter blake spencer graham elliott franklin leslie ashley courtney lindsay lindsey sidney clinton clayton wesley
bradley milton marshall nelson perry kirk everett owen may kim carroll christian herman floyd casey riley quinn
bailey cole chase drew reed reid lane ali hassan hussein ibrahim werner walther hermann otto laurent alonso"""

SURNAMES = """smith johnson williams jones brown davis miller wilson moore anderson jackson white harris thompson
robinson clark walker hall young king wright hill green adams baker carter roberts turner phillips campbell parker
evans edwards collins morris rogers cook bell murphy cooper richardson cox ward peterson gray watson brooks sanders
price bennett wood barnes henderson coleman jenkins powell long patterson hughes washington butler simmons foster
bryant griffin hayes myers ford hamilton sullivan woods west owens reynolds fisher ellis harrison gibson mcdonald
murray freeman wells webb simpson stevens tucker porter hicks crawford boyd kennedy dixon burns shaw holmes rice
robertson hunt black daniels palmer mills nichols knight ferguson stone hawkins dunn perkins hudson gardner stephens
payne pierce berry matthews wagner willis watkins olson duncan snyder hart cunningham andrews harper fox armstrong
carpenter weaver greene sims peters kelley lawson fields schmidt carr wheeler chapman montgomery richards williamson
johnston banks meyer bishop mccoy howell morrison hansen little burton jacobs fuller lynch larson frazier burke hanson
day bowman fowler brewer hoffman carlson pearson holland fleming jensen byrd davidson hopkins walters caldwell lowe
jennings barnett graves horton shelton barrett obrien sutton chambers holt lambert fletcher watts bates hale rhodes beck
newman haynes mcdaniel bush vaughn parks dawson norris hardy love steele curry powers schultz barker page ball keller
chandler weber walsh lyons ramsey wolfe schneider mullins benson sharp bowen barber cummings hines baldwin griffith
hubbard reeves warner stevenson burgess tate cross garner mann mack moss thornton farmer goodman cohen levy katz klein
schwartz friedman goldberg shapiro davies oconnor oneill byrne doyle gallagher macdonald patel singh khan shah kumar
sharma gupta kaur begum rahman muller mueller fischer becker schulz hoffmann schafer koch bauer richter wolf schroder
neumann schwarz zimmermann braun kruger hofmann hartmann lange schmitt krause meier lehmann huber kaiser fuchs dubois
durand petit leroux moreau lefebvre roux fournier girard bonnet dupont fontaine rousseau blanc mercier jong jansen vries
berg dijk bakker janssen visser smit meijer boer mulder groot bos vos hendriks leeuwen dekker brouwer wit rossi russo
ferrari esposito bianchi romano nowak kowalski novak nagy kovacs toth szabo horvath varga kiss molnar nemeth farkas
yilmaz kaya demir sato suzuki takahashi tanaka watanabe ito yamamoto nakamura kobayashi kato yoshida yamada sasaki
yamaguchi matsumoto inoue kimura hayashi shimizu saito mori ikeda hashimoto"""

IBERIAN_SURNAMES = """garcia rodriguez martinez hernandez lopez gonzalez perez sanchez ramirez torres flores rivera
gomez diaz reyes cruz morales ortiz gutierrez chavez ramos ruiz alvarez mendoza vasquez castillo jimenez moreno romero
herrera medina aguilar garza castro vargas fernandez guzman munoz salazar soto delgado pena rios alvarado sandoval
contreras valdez guerrero ortega estrada nunez maldonado vega santiago dominguez espinoza silva padilla rojas acosta
figueroa luna navarro campos molina avila ayala mejia carrillo duran santos serrano blanco gil rubio marin sanz iglesias
garrido cortes lozano cano prieto calvo gallego vidal cabrera fuentes colon oliveira souza sousa pereira ferreira alves
lima costa ribeiro carvalho almeida gomes martins rodrigues"""

EAST_ASIAN_SURNAMES = """kim lee wang li zhang nguyen park chen liu choi yang huang tran zhao wu jung kang cho le zhou
xu yoon pham sun ma zhu jang lim han shin hu guo he lin gao luo oh seo kwon hwang ahn song yoo hong jeong jeon ko moon
bae baek nam chung chang chan wong cheung leung lau ng ho lam tan zheng liang xie tang feng deng cao peng zeng xiao tian
dong pan yuan cai jiang yu du ye cheng wei su lu ding shen yao hoang huynh phan vu vo dang bui do ngo duong ly bak gim
choe yun im jo sin gang yi"""

SYLLABLES = """min ji young jun hyun soo jin hee sung eun seo hye woo yeon ho dong mi jae kyung sang joon su seung yong
sook ja ok jung jeong hoon hun won in chul cheol hwan hyeon yeong seong gyeong suk sun na ha ah yun yu bin hwa kyu tae
ki wei ming xiao jian hui ling mei hong hua jing li yan ying ping jie fang xiu lan qiang lei yong gang wen xin yi zhi
guo hai chun qing xue yue tao bo fei chao wai man ka siu chi kit kin yee thi van minh thanh anh ngoc duc huu thu hoa
linh tuan hung dung quang huong phuong trang mai an"""
"""The parts of Korean, Chinese and Vietnamese given names."""

TITLES = """mr mrs ms dr miss prof rev hon sir mx doctor professor reverend honorable father fr sister sr rabbi pastor
judge capt captain col lt maj gen sgt cpl pvt cmdr adm sen senator rep gov mayor dame lady lord master the rt atty
mister messrs herr frau dipl ing med mme mlle monsieur madame sra srta senor senora dona dhr mevr mw drs ir
officer ofc detective det deputy chief sergeant lieutenant colonel commissioner councilman councilwoman councilmember
councillor cllr alderman congressman congresswoman representative governor attorney monsignor msgr deacon brother imam
revd honourable pfc spc ssgt cdr"""
GENERATIONS = "jr sr iii ii iv junior senior jnr snr 2nd 3rd 4th"
DEGREES = """md phd esq dds rn jd cpa do dvm dmd mba mph np pa pa-c od pe lpn lcsw msw ma ms bs ba bsc msc mbbs edd psyd
pharmd dc dpm dpt crna aprn fnp cnm facs facp cfa cfp clu llm esquire ret retired usn usa usaf usmc obe mbe cbe qc kc
frcs mp sj"""
PARTICLES = """de van von la der del den da di le du st mc dos mac el al bin della los las ter ten te zu vom dal das
binti bint ibn abu saint san santa vander vanden op het des do dela zur degli"""
CONJUNCTIONS = "and & or und et"

_LISTS = {
    "given": f"{GIVEN} {GIVEN_OR_SURNAME}",
    "surname": f"{SURNAMES} {GIVEN_OR_SURNAME}",
    "iberian": IBERIAN_SURNAMES,
    "east asian": EAST_ASIAN_SURNAMES,
    "syllable": SYLLABLES,
    "title": TITLES,
    "generation": GENERATIONS,
    "degree": DEGREES,
    "particle": PARTICLES,
    "conjunction": CONJUNCTIONS,
    "numeral or initial": "i v",
    "link or initial": "y e",
    "article or initial": "t",
}
_SHAPES = {
    "initial": r"^[a-z]$",
    "initials": r"^[a-z](?:[.-]+[a-z])+$",
    "digits": r"\d",
    "consonants": r"^[b-df-hj-np-tv-xz]{2,5}$",
    "patronymic": r"..(?:[oe]vich|[oe]vna|ichna|ivna|ovych|og+l[uy]|kyzy)$",
    "iberian ending": r"...ez$",
    "surname ending": r"^(?:mc|o')|..(?:son|sen|berg|stein|mann?|[oe]va?"
    r"|sk[iya]|skaya|skiy|enko|wicz|ford|wood|ini|elli)$",
}


def rare_given_names() -> list[str]:
    """The names of the `nicknames` package that no list here has. Many of them are surnames too."""
    listed = set(" ".join(_LISTS.values()).split())
    return [name for name in given_names() if name not in listed and name.isalpha() and len(name) > 2]


@cache
def name_lexicon() -> Lexicon:
    lists = {name: words.split() for name, words in _LISTS.items()}
    return Lexicon(lists | {"rare given": rare_given_names()}, _SHAPES)
