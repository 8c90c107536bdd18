from expr_pca.cli import main

main()
