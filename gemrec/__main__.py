from gemrec.cli import main

raise SystemExit(main())
