from tfprof_polars.cli import main

if __name__ == "__main__":
    main()
