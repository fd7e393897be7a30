from hullgap.cli import main

main()
