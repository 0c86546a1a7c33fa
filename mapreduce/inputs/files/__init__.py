"""From paths to text: finding files, unpacking them, and cutting them into windows."""
