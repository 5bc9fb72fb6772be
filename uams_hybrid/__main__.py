from uams_hybrid.cli import main

main()
