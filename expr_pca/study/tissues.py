"""Genes that mark a tissue: abundant there, and all but absent elsewhere.

The lists are model-labelled: a language model compiled them from general knowledge, and nobody has curated them. They
hold human symbols, which mouse genes match through their orthologues.
"""

_LISTS = {
    "adipose tissue": "ADIPOQ PLIN1 FABP4 CIDEC PLIN4 LEP",
    "adrenal": "CYP11B1 CYP21A2 STAR CYP11A1 HSD3B2",
    "B cells": "CD79A MS4A1 CD19 CD79B CD22 POU2AF1",
    "blood": "HBB HBA1 HBA2 ALAS2 SLC4A1",
    "brain": "SNAP25 GFAP PLP1 MBP SLC1A2 SYT1 STMN2 GPM6A",
    "choroid plexus": "TTR KCNJ13 SLC4A5 SLC13A4 OTX2",
    "connective tissue": "COL1A1 COL1A2 COL3A1 DCN LUM COL6A3",
    "heart": "MYH6 TNNI3 MYBPC3 TNNT2 NPPA MYL7",
    "intestine": "PHGR1 CDH17 LGALS4 MUC2 FABP2 ZG16 KRT20",
    "kidney": "UMOD SLC12A1 AQP2 SLC34A1 KCNJ1 NPHS2 CDH16 MIOX",
    "lactating breast": "CSN2 CSN3 CSN1S1 LALBA BTN1A1",
    "liver": "ALB APOA2 FGA FGB FGG APOC3 AHSG AMBP APOH",
    "lung": "SFTPC SFTPB SFTPA1 SCGB1A1 SFTPD SCGB3A2",
    "pancreas": "PRSS1 CPA1 PNLIP CELA3A CLPS CTRB1 CPB1 CELA2A",
    "pituitary": "GH1 PRL POMC CGA TSHB LHB",
    "placenta": "CSH1 CSH2 PSG1 PSG3 CGB3",
    "prostate": "KLK3 KLK2 MSMB ACP3 NKX3-1",
    "retina": "RHO SAG GNAT1 PDE6G RCVRN PRPH2",
    "salivary gland": "STATH HTN3 HTN1 PRB3 MUC7 SMR3B",
    "skeletal muscle": "ACTA1 CKM MYH1 MYH2 TNNT3 MYL1 TNNC2 TNNI2",
    "skin": "KRT1 KRT10 LORICRIN FLG KRTDAP DSG1",
    "squamous mucosa": "KRT4 KRT13 SPRR3 CRNN RHCG",
    "stomach": "PGC LIPF GKN1 GKN2 ATP4A ATP4B",
    "testis": "PRM1 PRM2 TNP1 ODF1 SMCP",
    "thyroid": "TG TPO TSHR IYD SLC26A7",
}
MARKERS = {tissue: genes.split() for tissue, genes in _LISTS.items()}
#: In reads per million, the level of its typical marker at which a tissue is worth a word: very roughly what 1% of it
#: gives. A few genes make up much of these tissues' RNA, so their markers show traces that harm nothing.
LEAST_LEVEL = dict.fromkeys(MARKERS, 5.0) | {
    **dict.fromkeys(["blood", "lactating breast", "pancreas"], 100.0),
    **dict.fromkeys(["connective tissue", "liver", "pituitary", "salivary gland", "skeletal muscle", "stomach"], 30.0),
}
ALL_MARKERS = [gene for genes in MARKERS.values() for gene in genes]
