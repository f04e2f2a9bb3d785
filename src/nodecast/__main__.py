from nodecast.cli import main

main()
