from mapreduce.cli import start

start()
