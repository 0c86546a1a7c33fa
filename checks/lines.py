"""The soak's text: a few words are frequent, and most are rare."""

from random import Random


def random_lines(random: Random, count: int, vocabulary: int) -> list[str]:
    def word() -> str:
        return f"wörd{int(vocabulary ** random.random())}"

    return [" ".join(word() for _ in range(random.randint(2, 12))) for _ in range(count)]
