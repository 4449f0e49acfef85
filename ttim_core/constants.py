"""Every number in the score and the forecast that is not learned from the community at hand.

`tests.benchmarks.ttim_selection` chooses them, and switches them off in turn. What a post is worth starts
from `worth_prior.json`, and numbers that only bound time or memory stand beside their code.
"""

import numpy as np

# Acts.
# An actor's attention is finite: with this many ties, each counts 1/√2.
ATTENTION_SPAN = 10.0
# Someone may write this many posts in an interval unanswered, and this many more for each act received.
# Further posts count only by their logarithm.
FREE_POSTS, POSTS_PER_ACT = 4.0, 2.0
# Acts on no post of the interval count from about this many on.
LOOSE_ACTS = 10.0
# A question's thread is a discussion, and no longer a request for help, from about this many people on.
DISCUSSION = 10.0
# Someone's requests for help and comments count until they outweigh their other posts by this many posts.
FREE_ASKING = 12.0
# Each topic's shares rest on this many acts that nobody holds, so a lone post does not own a still week.
UNCLAIMED_ACTS = 3.0

# Learning. Each says how much evidence it takes to move an estimate half-way from where it starts.
# The slopes and the exchange rates of a post's worth, in liked posts.
WEIGHT_PRIOR = 1.0
# Likes are learned at this power, so that a few viral posts do not decide.
LIKES_POWER = 0.8
# An author's appeal, in expected answers, thanks and liked posts, and the weight of a type of act, in acts.
# And a single post's appeal, in answers.
AUTHOR_PRIOR, POST_PRIOR = 10.0, 1.0
# Hashtags and follows are not answers, so they start at this weight.
WEAK_TIE = 0.1

# The forecast.
# The weight of the newest value in each moving average; 1 is the value itself.
RATES = np.array([1.0, 0.25, 0.06, 0.015], np.float32)
# Where its gates start, which `tests.benchmarks.forecast_gates` learns from eight communities. A column is a
# rate. The last gate is of the answers that the interval's own posts still have coming.
FORECAST_GATES = np.append(
    [
        [0.042, 0.104, 0.289, 0.087],  # engagement on this topic
        [0.013, 0.030, 0.023, 0.019],  # worth
        [0.012, 0.026, 0.024, 0.021],  # posts
        [0.051, 0.285, 0.034, 0.027],  # the same three on all topics
        [0.028, 0.075, 0.019, 0.016],
        [0.033, 0.044, 0.020, 0.017],
    ],
    0.955,
)
# The next interval is mostly noise, which a free LSTM would learn by heart: it moves the gates this much.
FORECAST_FREEDOM = 0.4
# Scores come from a moving average of the network's weights, which evens out the noise of sampling.
AVERAGING_RATE = 0.01
# Without it, Adam's steps add up to a random walk, and a chain of hundreds of nights forecasts worse.
WEIGHT_DECAY = 0.05
