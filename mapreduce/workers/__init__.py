"""The processes that run tasks. They know nothing of MapReduce: a task goes in, a result out."""
