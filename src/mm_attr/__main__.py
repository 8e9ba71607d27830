from mm_attr.cli import main

main()
