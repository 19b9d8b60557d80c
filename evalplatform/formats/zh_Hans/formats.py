from evalplatform.formats import *  # noqa: F403
