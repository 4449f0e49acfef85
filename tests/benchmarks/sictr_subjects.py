"""Subjects that no topic model defined, each with a short description, and briefs to read.

The descriptions were written by a model from the subjects' names, before any was scored.
"""

# CollegeAdvice is left out: nobody in it received a reply.
SUBREDDITS = {
    "ApplyingToCollege": "High school seniors on college admissions: essays, SAT scores, early decision",
    "AskAcademia": "Questions for professors and researchers on publishing, peer review and academic jobs",
    "College": "Undergraduate life: classes, professors, exams, dorms and making friends on campus",
    "CollegeMajors": "Choosing or switching a major, and the careers that a degree leads to",
    "CollegeRant": "Students venting about burnout, unfair professors, group projects and finals",
    "Emory": "Emory University in Atlanta: Oxford campus, Goizueta, housing and classes",
    "GradSchool": "Life as a graduate student: PhD advisors, thesis, research and stipends",
}

HASHTAGS = {
    "2a": "The Second Amendment and the right to bear arms",
    "aapi": "Asian American and Pacific Islander communities",
    "aca": "The Affordable Care Act and coverage for pre-existing conditions",
    "climatecrisis": "Climate change and the move to clean energy",
    "counteveryvote": "Every ballot must be counted before a winner is declared",
    "dcstatehood": "Making the District of Columbia the 51st state",
    "gasen": "Georgia's Senate races and the January runoff",
    "heroesact": "House Democrats' coronavirus relief bill, stalled in the Senate",
    "hispanicheritagemonth": "Celebrating Hispanic and Latino heritage",
    "hongkong": "China's crackdown on democracy activists in Hong Kong",
    "kssen": "The Senate race in Kansas",
    "lgbtq": "Equality for gay, lesbian and transgender people",
    "lwcf": "The Land and Water Conservation Fund and outdoor recreation",
    "maskup": "Wear a mask and keep your distance to slow the virus",
    "operationwarpspeed": "Developing a coronavirus vaccine in record time",
    "ppp": "Paycheck Protection Program loans and their forgiveness",
    "publiclands": "Protecting public lands, wilderness and national parks",
    "qanon": "Conspiracy theories and extremism",
    "section230": "Legal immunity for social media platforms that censor speech",
    "smallbiz": "Supporting small businesses and entrepreneurs",
    "stem": "Science, technology, engineering and math education",
    "veteransday": "Honoring veterans who served in the armed forces",
    "voteearly": "Early voting: find your polling place and make a plan",
    "zeta": "A hurricane makes landfall on the Gulf Coast",
    "abolishice": "Abuses in immigration detention centers",
    "azsen": "The Senate race in Arizona",
    "breastcancerawarenessmonth": "Mammograms and early detection of breast cancer",
    "cleanenergy": "Investing in solar and wind power",
    "cuba": "Human rights under Cuba's communist government",
    "domesticviolenceawarenessmonth": "Help for survivors of domestic abuse",
    "dontmesswithusps": "Defending the Postal Service from cuts and delays",
    "endsars": "Police violence against protesters in Nigeria",
    "eta": "A tropical storm threatens Florida with flooding",
    "fundthefrontlines": "Federal aid for state and local governments and their workers",
    "glassfire": "Evacuations as a wildfire spreads through Napa and Sonoma",
    "hbcuday": "Historically Black colleges and universities",
    "israel": "Peace agreements between Israel and its Arab neighbors",
    "lowerdrugcosts": "Making prescription medicines cheaper",
    "mfgday20": "Celebrating American manufacturers and factory jobs",
    "nuclear": "Advanced nuclear reactors as a source of energy",
    "openenrollment": "Signing up for a health insurance plan on the marketplace",
    "paidleave": "Paid family and sick leave for every worker",
    "rbg": "Remembering Justice Ruth Bader Ginsburg",
    "roevwade": "The threat to abortion rights",
    "russia": "Russian interference and Putin's aggression",
    "usmca": "The trade deal with Mexico and Canada",
    "uyghurs": "Forced labor and genocide in Xinjiang",
    "worldfoodday": "Fighting hunger and food insecurity",
}

BRIEFS = {
    "Congress": (
        "Bringing high-speed internet to rural towns and farms",
        "Mental health care and suicide prevention for veterans",
        "Capping the price of insulin and other prescription drugs",
        "Wildfire smoke, evacuations and forest thinning",
        "Sanctions on Turkey and Azerbaijan over the war with Armenia",
        "Mail delays and cuts at the Postal Service",
    ),
    "Reddit": (
        "A scholarship search app that helps with FAFSA and student loans",
        "A reference manager for writing a thesis and submitting papers to journals",
        "Earplugs for students whose dorm roommate snores",
        "A coding bootcamp for computer science majors who want software internships",
    ),
}
