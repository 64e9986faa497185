from studydb import frames


def attributes(importer):
    loaded = frames.load(importer.study)
    return (
        loaded.items.set_index("item_id")[list(loaded.attributes)]
        .astype(object)
        .fillna("")
        .to_dict("index")
    )


def test_attributes_are_added_and_revised_by_id(make_importer, database_url):
    importer = make_importer(database_url=database_url)
    table = "item_id,surprisal,source,answer\n1,2.5,old,A\n2,3,new,A\nelse,1,x,A\n"
    said = importer("items", table)
    assert "Skipped 1 row naming no item" in said
    assert "Passed over 'answer'" in said
    assert "Added 0; 2" in importer("items", table)
    importer("items", "word;surprisal\n001;NA\nq3;0,5\n", "--column=item_id=word")
    assert attributes(importer) == {
        "001": {"surprisal": "", "source": "old"},
        "002": {"surprisal": 3, "source": "new"},
        "Q3": {"surprisal": 0.5, "source": ""},
    }
    assert frames.load_items(importer.study)["answer"].tolist() == ["B", "A", "A"]
    for content, cause in {
        "item_id,surprisal\n001,high": "a number for some items and text for others",
        "item_id,x\nnope,1": "not an item of this study",
        "item_id,x\n001,1\n001,2": "'x', which differ between rows of one item",
    }.items():
        assert cause in importer.refusal("items", content)
